# For a farm on this machine. List your other coordinators and workers, each started with
# --metrics 0.0.0.0:PORT. The alerts and the dashboard need only the coordinators.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: tunefarm-coordinator
    static_configs:
      - targets: ["127.0.0.1:9470"]
  - job_name: tunefarm-worker
    static_configs:
      - targets: ["127.0.0.1:9471", "127.0.0.1:9472"]
