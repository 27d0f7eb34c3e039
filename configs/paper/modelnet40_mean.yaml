# The LMPF paper's network on ModelNet40, 12 views. An epoch of single views sees one of each shape.
method: Mean pooling
model:
  class_path: MVCNN
  init_args:
    backbone: lmpf_cnn
    pretrained: false
    pooling: mean
    pool_after: conv5
    dropout: 0.5
    optimizer: sgd
    momentum: 0.5
    weight_decay: 5.0e-4
    stages:
      single_views: {epochs: 180, lr: 0.01, schedule: cosine, views: 1, train: [backbone, classifier]}
      shapes: {epochs: 30, lr: 0.003, schedule: cosine}
data:
  class_path: ModelNet
  init_args:
    root: data/ModelNet40
    crop: 1.0
