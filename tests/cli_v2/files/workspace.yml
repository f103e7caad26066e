name: mlw-everything
resource_group: rg-everything
location: westeurope
display_name: Everything
description: It has every field.
tags: {team: vision}
hbi_workspace: true
storage_account: /subscriptions/SUBSCRIPTION/resourceGroups/rg-data/providers/Microsoft.Storage/storageAccounts/stshared
key_vault: /subscriptions/SUBSCRIPTION/resourceGroups/rg-data/providers/Microsoft.KeyVault/vaults/kv-shared
application_insights: /subscriptions/SUBSCRIPTION/resourceGroups/rg-data/providers/Microsoft.Insights/components/appi-shared
container_registry: /subscriptions/SUBSCRIPTION/resourceGroups/rg-data/providers/Microsoft.ContainerRegistry/registries/crshared
image_build_compute: cpu-cluster
public_network_access: Enabled
system_datastores_auth_mode: accesskey
identity:
  type: user_assigned
  user_assigned_identities:
    /subscriptions/SUBSCRIPTION/resourceGroups/rg-data/providers/Microsoft.ManagedIdentity/userAssignedIdentities/one: {}
primary_user_assigned_identity: /subscriptions/SUBSCRIPTION/resourceGroups/rg-data/providers/Microsoft.ManagedIdentity/userAssignedIdentities/one
customer_managed_key:
  key_vault: /subscriptions/SUBSCRIPTION/resourceGroups/rg-data/providers/Microsoft.KeyVault/vaults/kv-shared
  key_uri: https://kv-shared.vault.azure.net/keys/ml/1
network_acls:
  default_action: Deny
  ip_rules: [{value: 192.0.2.0/24}]
managed_network:
  isolation_mode: allow_only_approved_outbound
  firewall_sku: basic
  outbound_rules:
    - {name: pypi, type: fqdn, destination: pypi.org}
    - name: scans
      type: private_endpoint
      destination:
        service_resource_id: /subscriptions/SUBSCRIPTION/resourceGroups/rg-data/providers/Microsoft.Storage/storageAccounts/stshared
        subresource_target: blob
        spark_enabled: false
      fqdns: [scans.example.com]
    - name: office
      type: service_tag
      destination: {service_tag: Office, protocol: TCP, port_ranges: "443", address_prefixes: [198.51.100.0/24]}
provision_network_now: true
serverless_compute:
  custom_subnet: /subscriptions/SUBSCRIPTION/resourceGroups/rg-data/providers/Microsoft.Network/virtualNetworks/vnet/subnets/jobs
  no_public_ip: true
enable_data_isolation: true
allow_roleassignment_on_rg: false
