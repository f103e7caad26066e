size: Standard_NC6s_v3
max_instances: 2
identity: {type: system_assigned}
