# Set DALSEGNO_ADMIN_KEY, and then:
#
#   docker compose up                  one node on SQLite
#   docker compose up node-a node-b    two nodes on PostgreSQL; also set POSTGRES_PASSWORD

x-environment: &environment
  DALSEGNO_ADMIN_KEY: ${DALSEGNO_ADMIN_KEY:?choose a key of at least 16 characters}
  DALSEGNO_SECRET_KEY:
  DALSEGNO_MODEL:
  OPENAI_API_KEY:
  OPENAI_BASE_URL:
  ANTHROPIC_API_KEY:
  ANTHROPIC_BASE_URL:
  HF_ENDPOINT:

x-server: &server
  build: .
  stop_grace_period: 30s
  restart: unless-stopped

x-node: &node
  <<: *server
  profiles: [cluster]
  environment:
    <<: *environment
    DALSEGNO_DATABASE: postgres://dalsegno@postgres/dalsegno
    PGPASSWORD: ${POSTGRES_PASSWORD:-}
  volumes:
    - models:/models
  depends_on:
    postgres:
      condition: service_healthy

services:
  dalsegno:
    <<: *server
    environment: *environment
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - data:/data
      - models:/models
      # - ./dalsegno.toml:/data/dalsegno.toml:ro

  node-a:
    <<: *node
    ports: ["127.0.0.1:8081:8080"]

  node-b:
    <<: *node
    ports: ["127.0.0.1:8082:8080"]

  postgres:
    image: postgres:15
    profiles: [cluster]
    environment:
      POSTGRES_USER: dalsegno
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, dalsegno]
      interval: 2s
      retries: 30
    volumes:
      - postgres:/var/lib/postgresql/data
    restart: unless-stopped

volumes:
  data:
  models:
  postgres:
