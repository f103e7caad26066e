name: everything
type: amlcompute
size: Standard_NC6s_v3
tier: low_priority
location: northeurope
description: It has every field.
tags: {team: vision}
min_instances: 0
max_instances: 3
idle_time_before_scale_down: 3725
ssh_public_access_enabled: false
ssh_settings: {admin_username: ada, admin_password: First-passw0rd, ssh_key_value: ssh-rsa AAAAB3Nza ada}
network_settings: {vnet_name: vnet, subnet: gpus}
enable_node_public_ip: false
identity:
  type: user_assigned
  user_assigned_identities:
    - resource_id: /subscriptions/SUBSCRIPTION/resourceGroups/rg-data/providers/Microsoft.ManagedIdentity/userAssignedIdentities/one
