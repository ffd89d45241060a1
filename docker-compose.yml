# POSTGRES_PASSWORD=... docker compose up -d db     the server alone
# POSTGRES_PASSWORD=... docker compose up -d        with a worker that keeps the analyses current
services:
  db:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    environment:
      POSTGRES_DB: store
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Choose a password and set POSTGRES_PASSWORD}
    ports:
      - "127.0.0.1:${POSTGRES_PORT:-5432}:5432"
    volumes:
      - data:/var/lib/postgresql
    # A parallel index build keeps its graph, up to 2 GB, in shared memory.
    shm_size: 3gb
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "postgres", "-d", "store"]
      interval: 5s
      retries: 20

  worker:
    build: .
    restart: unless-stopped
    command: ["run", "--every", "${STORE_EVERY:-1h}", "-c", "${STORE_COLLECTION:-default}"]
    environment:
      STORE_DATABASE_URL: postgresql://postgres@db/store
      PGPASSWORD: ${POSTGRES_PASSWORD:?Choose a password and set POSTGRES_PASSWORD}
    volumes:
      - models:/home/worker/.cache
    depends_on:
      db:
        condition: service_healthy

volumes:
  data:
  models:
