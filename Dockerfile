FROM python:3.14-slim

WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY store store
COPY cli cli
COPY migrations migrations
RUN pip install --no-cache-dir -c constraints.txt . && useradd --create-home worker

USER worker
WORKDIR /home/worker
RUN mkdir .cache
ENTRYPOINT ["store"]
