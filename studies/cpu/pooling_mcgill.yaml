# View poolings on McGill, after the last feature map of a very small pretrained ResNet.
# The second stage and the test both see all six views.
config: cpu/mvcnn_mcgill
seeds: [0, 1, 2, 3, 4]
seeded: [data.split_seed]
# All of these leave a single view as it is.
after_first_stage: [model.pooling, model.lmpf_start]
options:
  model.backbone: test_resnet.r160_in1k
  model.pool_after: layer4
  model.stages:
    single_views: {epochs: 80, lr: 3.0e-3, schedule: cosine, views: 1, train: [backbone, classifier]}
    shapes: {epochs: 16, lr: 2.0e-3, schedule: cosine}
  data.rig: isocube6
  data.image_size: 64
  data.view_size: 96
  data.val_fraction: 0.25
  trainer.check_val_every_n_epoch: 16  # Only at the end: 31 shapes are too few to choose an epoch.
variants:
  max: {model.pooling: max}
  mean: {model.pooling: mean}
  LMPF from max: {model.lmpf_start: [1, 0], model.stages.shapes.part_lr: &lr {pooling: 0.3}}
  LMPF from mean: {model.lmpf_start: [0, 1], model.stages.shapes.part_lr: *lr}
  LMPF from half: {model.lmpf_start: [0.5, 0.5], model.stages.shapes.part_lr: *lr}
  fixed 0.75 max:
    {model.lmpf_start: [0.75, 0.25], model.stages.shapes.train: &fixed [backbone, classifier]}
  fixed 0.5 max: {model.lmpf_start: [0.5, 0.5], model.stages.shapes.train: *fixed}
  fixed 0.25 max: {model.lmpf_start: [0.25, 0.75], model.stages.shapes.train: *fixed}
