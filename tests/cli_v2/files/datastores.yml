name: scans
type: azure_blob
container_name: scans
account_name: stofanotherteam
endpoint: core.windows.net
protocol: https
description: It has every field.
tags: {team: vision}
credentials: {account_key: Zmlyc3Qta2V5LWZpcnN0LWtleQ==}
---
name: results
type: azure_file
file_share_name: results
account_name: stofanotherteam
endpoint: core.windows.net
protocol: https
description: It has every field.
tags: {team: vision}
credentials: {sas_token: "?sv=2024&sig=first"}
---
name: lake
type: azure_data_lake_gen2
filesystem: lake
account_name: stofanotherteam
endpoint: core.windows.net
protocol: https
description: It has every field.
tags: {team: vision}
credentials:
  tenant_id: 11111111-1111-1111-1111-111111111111
  client_id: 22222222-2222-2222-2222-222222222222
  client_secret: first-secret
  authority_url: https://login.windows.net
  resource_url: https://datalake.azure.net/
