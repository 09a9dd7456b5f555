apiVersion: 1
providers:
  - name: aspectd
    type: file
    options: {path: /etc/grafana/dashboards}
