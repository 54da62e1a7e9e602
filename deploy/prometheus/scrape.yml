# Merge this into prometheus.yml. The alerts and the dashboard expect the job's name.
rule_files:
  - /etc/milterd/alerts.yml

scrape_configs:
  - job_name: milterd
    scrape_interval: 15s
    static_configs:
      # The milter. For the bcc topology, the watcher is on port 9465.
      - targets: ["127.0.0.1:9464"]
