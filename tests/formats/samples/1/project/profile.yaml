version: 1
name: vision
vars: {rate: 3e-4}
workspace: {name: mlw-test, resource_group: rg-test, location: westeurope}
budget: {idle_per_month: 0}

storage_accounts:
  stvisiondata: {sku: Standard_LRS}
containers:
  images: {account_name: stvisiondata}
shares:
  notes: {quota_gb: 5}
datastores:
  images: {account_name: stvisiondata, container_name: images, auth: account_key}
  notes: {file_share_name: notes, auth: account_key}
compute:
  gpu: {file: cluster.yml, tags: {team: vision}}
roles:
  reads: {principal: compute.gpu, role: Storage Blob Data Reader, scope: containers.images}
  officer: {principal: me, role: Key Vault Secrets Officer, scope: workspace.key_vault}
secrets:
  hub-token: ${env.HUB_TOKEN}
connections:
  hub:
    target: https://registry.example.com
    credentials: {type: username_password, username: ci, password: "${env.HUB_TOKEN}"}
environments:
  base: {image: mcr.microsoft.com/azureml/openmpi5.0-ubuntu24.04, conda_file: conda.yml}
uploads:
  scans: {source: data, datastore: images, path: scans}
  notes: {source: notes, datastore: notes, path: notes}
data:
  scans: {type: uri_folder, path: azureml://datastores/images/paths/scans}
  lookup: {type: uri_folder, path: lookup}

jobs:
  train:
    code: src
    command: sh train.sh ${{inputs.rate}} ${{outputs.model}}
    environment: base
    compute: gpu
    environment_variables: {SEED: 010}
    inputs:
      rate: ${var.rate}
      scans: {type: uri_folder, path: azureml:scans@latest}
      notes: {type: uri_folder, path: azureml://datastores/notes/paths/notes}
      table: {type: uri_file, path: lookup/table.csv}
    outputs:
      model: {type: uri_folder}
    rerun_on: [azureml://datastores/images/paths/inbox]
    limits: {timeout: 5m}
    download: {model: out}
  tune:
    type: sweep
    compute: gpu
    sampling_algorithm: grid
    search_space:
      rate: {type: choice, values: [0.1]}
    objective: {goal: minimize, primary_metric: loss}
    limits: {max_total_trials: 1}
    trial:
      command: echo ${{search_space.rate}}
      environment: {image: mcr.microsoft.com/azureml/openmpi5.0-ubuntu24.04}
  line:
    type: pipeline
    settings: {default_compute: gpu}
    jobs:
      first:
        command: echo one > ${{outputs.made}}/one.txt
        environment: base
        outputs: {made: {type: uri_folder}}
      second:
        command: cat ${{inputs.made}}/one.txt
        environment: base
        inputs: {made: "${{parent.jobs.first.outputs.made}}"}
schedules:
  nightly:
    trigger: {type: cron, expression: "0 3 * * *", start_time: 2099-01-01}
    create_job: {command: echo nightly, environment: base, compute: gpu}

overlays:
  former:
    compute:
      dropped: {size: Standard_DS3_v2}
      kept: {size: Standard_DS3_v2, protect: true}
