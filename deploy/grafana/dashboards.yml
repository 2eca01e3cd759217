apiVersion: 1
providers:
  - name: streamal
    type: file
    options: {path: /etc/grafana/dashboards}
