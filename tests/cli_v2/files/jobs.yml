name: command
type: command
command: python train.py ${{inputs.scans}} ${{inputs.rate}} ${{outputs.model}}
code: src
environment: {image: "python:3.11", conda_file: {dependencies: [python=3.11]}, os_type: linux}
compute: cpu-cluster
display_name: Everything
experiment_name: everything
description: It has every field.
tags: {team: vision}
properties: {ticket: "42"}
environment_variables: {MODE: fast}
inputs:
  rate: {value: 0.5}
  scans: {type: uri_folder, path: ./scans, mode: download, datastore: workspaceartifactstore}
  table: {type: mltable, path: "azureml://datastores/workspaceblobstore/paths/table", mode: eval_mount}
  base: {type: custom_model, path: "azureml://datastores/workspaceblobstore/paths/base"}
outputs:
  model:
    type: custom_model
    path: azureml://datastores/workspaceblobstore/paths/models/${{name}}
    mode: upload
    name: model
    version: 4
distribution: {type: tensorflow, worker_count: 2, parameter_server_count: 1}
resources:
  instance_count: 2
  instance_type: Standard_NC6s_v3
  shm_size: 8g
  docker_args: --ipc=host
  properties: {AISuperComputer: {slaTier: Premium}}
limits: {timeout: 90}
identity: {type: managed, client_id: one, object_id: two}
queue_settings: {job_tier: spot, priority: high}
services:
  board: {type: tensor_board, log_dir: outputs, port: 6006, nodes: all, properties: {reload: "5"}}
  shell: {type: ssh, ssh_public_keys: ssh-rsa AAAAB3Nza ada}
---
name: sweep
type: sweep
compute: azureml:cpu-cluster
trial:
  command: python train.py ${{search_space.a}}
  code: src
  environment: azureml:sample@latest
  environment_variables: {MODE: fast}
  distribution: {type: mpi, process_count_per_instance: 2}
  resources: {instance_count: 2}
search_space:
  a: {type: choice, values: [1, 2.5, three]}
  b: {type: randint, upper: 5}
  c: {type: qloguniform, min_value: -2, max_value: 1.5, q: 0.5}
  d: {type: qnormal, mu: 1, sigma: 0.5, q: 2}
sampling_algorithm: {type: random, seed: 7, rule: sobol, logbase: e}
objective: {goal: maximize, primary_metric: accuracy}
early_termination: {type: bandit, slack_factor: 0.1, evaluation_interval: 2, delay_evaluation: 3}
limits: {max_total_trials: 4, max_concurrent_trials: 2, timeout: 3600, trial_timeout: 600}
---
name: pipeline
type: pipeline
settings:
  default_compute: azureml:cpu-cluster
  default_datastore: azureml:workspaceblobstore
  continue_on_step_failure: false
  force_rerun: true
inputs: {nodes: 2, cluster: gpu-cluster, rate: 0.5}
outputs:
  model: {type: uri_folder}
jobs:
  prepare:
    name: prepare
    type: command
    command: python prepare.py ${{outputs.table}}
    code: src
    environment: {build: {path: docker}}
    display_name: Prepare
    description: It has every field of an inline step.
    tags: {team: vision}
    properties: {ticket: "42"}
    environment_variables: {MODE: fast}
    outputs:
      table: {type: uri_folder, mode: upload}
    limits: {timeout: 90}
    identity: {type: user_identity}
    queue_settings: {job_tier: spot}
    services:
      lab: {type: jupyter_lab}
  train:
    type: command
    comment: It has every field of a component.
    compute: ${{parent.inputs.cluster}}
    resources: {instance_count: "${{parent.inputs.nodes}}"}
    distribution: {type: pytorch, process_count_per_instance: 1}
    inputs:
      table: ${{parent.jobs.prepare.outputs.table}}
      rate: ${{parent.inputs.rate}}
    outputs:
      model: ${{parent.outputs.model}}
    component:
      $schema: https://azuremlschemas.azureedge.net/latest/commandComponent.schema.json
      name: train
      version: 1
      type: command
      display_name: Train
      description: It trains.
      tags: {team: vision}
      properties: {ticket: "42"}
      is_deterministic: false
      command: python train.py ${{inputs.table}} ${{inputs.rate}} $[[${{inputs.kind}}]] ${{outputs.model}}
      code: src
      additional_includes: [docker, scans/MLTable]
      environment: azureml:sample@latest
      distribution: {type: pytorch, process_count_per_instance: 2}
      resources: {instance_count: 1}
      inputs:
        table: {type: path, mode: download, description: What it learns from.}
        rate: {type: number, default: 0.1, min: 0, max: 1}
        kind: {type: string, optional: true, enum: [small, large]}
      outputs:
        model: {type: uri_folder, mode: upload, description: What it has learnt.}
  tune:
    type: sweep
    trial:
      type: command
      command: python train.py ${{inputs.rate}}
      environment: azureml:sample@latest
      inputs:
        rate: {type: number}
    search_space:
      rate: {type: uniform, min_value: 0.1, max_value: 1}
    sampling_algorithm: random
    objective: {goal: minimize, primary_metric: loss}
    early_termination: {type: truncation_selection, truncation_percentage: 20}
    limits: {max_total_trials: 4}
  tune_again:
    type: sweep
    trial:
      type: command
      command: python train.py ${{inputs.rate}}
      environment: azureml:sample@latest
      inputs:
        rate: {type: number}
    search_space:
      rate: {type: lognormal, mu: 0, sigma: 1}
    sampling_algorithm: random
    objective: {goal: minimize, primary_metric: loss}
    early_termination: {type: bandit, slack_amount: 0.2}
    limits: {max_total_trials: 4}
