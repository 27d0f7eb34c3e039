# The LMPF paper's network on McGill, 24 Isocube views. An epoch of single views sees one of each shape.
method: LMPF
model:
  class_path: MVCNN
  init_args:
    backbone: lmpf_cnn
    pretrained: false
    pooling: lmpf
    pool_after: conv5
    dropout: 0.5
    optimizer: sgd
    momentum: 0.5
    weight_decay: 5.0e-4
    stages:
      single_views: {epochs: 720, lr: 0.01, schedule: cosine, views: 1, train: [backbone, classifier]}
      shapes: {epochs: 60, lr: 0.003, schedule: cosine}
data:
  class_path: McGill
  init_args:
    root: data/McGill
    val_fraction: 0.15
    crop: 1.0
