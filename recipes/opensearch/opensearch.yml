path.data: '{{folder.data}}/opensearch'
path.logs: '{{folder.logs}}'
network.host: '{{node.address}}'
http.port: {{port.http}}
transport.port: {{port.transport}}
discovery.seed_providers: file
{{setting.extra_config}}
