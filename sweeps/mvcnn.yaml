# wandb sweep sweeps/mvcnn.yaml, then wandb agent ID. Any option of `lightning fit` can be a parameter.
command: [lightning, fit, --config, cpu/mvcnn_modelnet, "${args}"]
method: bayes
metric: {name: best/val/map, goal: maximize}
run_cap: 20
parameters:
  model.pooling: {values: [lmpf, max, mean]}
  model.stages.shapes.lr: {distribution: log_uniform_values, min: 2.0e-4, max: 4.0e-3}
  model.stages.shapes.views: {values: [2, 4, 6]}
  model.label_smoothing: {min: 0.0, max: 0.2}
