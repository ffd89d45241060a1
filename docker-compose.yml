# POSTGRES_PASSWORD=... docker compose up -d db     the server alone
# POSTGRES_PASSWORD=... docker compose up -d        with `store serve`: the workbench, the API and a worker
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
    # Parallel queries need more shared memory than a container has by default.
    shm_size: 1gb
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "postgres", "-d", "store"]
      interval: 5s
      retries: 20

  serve:
    build: .
    restart: unless-stopped
    command: ["serve", "--host", "0.0.0.0", "--allow-host", "serve",
              "--every", "${STORE_EVERY:-15m}", "-c", "${STORE_COLLECTION:-default}"]
    ports:
      - "127.0.0.1:${STORE_PORT:-8000}:8000"
    environment:
      STORE_DATABASE_URL: postgresql://postgres@db/store
      # Without one, each start prints a link with a new token.
      STORE_TOKEN: ${STORE_TOKEN:-}
      PGPASSWORD: ${POSTGRES_PASSWORD:?Choose a password and set POSTGRES_PASSWORD}
    volumes:
      - models:/home/worker/.cache
    depends_on:
      db:
        condition: service_healthy

volumes:
  data:
  models:
