# ModelNet meshes on two cores.
method: LMPF
model:
  class_path: MVCNN
  init_args:
    backbone: resnet18.a1_in1k
    label_smoothing: 0.1
    weight_decay: 0.05
    stages:
      shapes: {epochs: 8, lr: 1.0e-3, schedule: cosine, views: 4}
data:
  class_path: ModelNet
  init_args:
    root: data/ModelNet10
    image_size: 96
    view_size: 144
    batch_size: 16
