global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: streamal
    # The name has an address for each replica, so `--scale streamal=2` needs no change here.
    dns_sd_configs:
      - {names: [streamal], type: A, port: 9480, refresh_interval: 15s}
