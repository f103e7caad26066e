type: pipeline
compute: azureml:cpu-cluster
inputs: {word: hello}
jobs:
  greet:
    command: echo ${{inputs.word}}
    environment: azureml:sample@latest
    inputs: {word: "${{parent.inputs.word}}"}
