name: serving
version: 3
image: python:3.11
conda_file: {name: serving, channels: [conda-forge], dependencies: [python=3.11, pip: [flask]]}
os_type: linux
description: It has every field.
tags: {team: vision}
inference_config:
  liveness_route: {port: 8080, path: /alive}
  readiness_route: {port: 8080, path: /ready}
  scoring_route: {port: 8080, path: /score}
---
name: built
build: {path: docker, dockerfile_path: Dockerfile}
datastore: workspaceartifactstore
