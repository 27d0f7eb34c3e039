# Aligned ModelNet meshes in under two minutes on two cores.
method: LMPF, fast
model:
  class_path: MVCNN
  init_args:
    backbone: resnet18.a1_in1k
    lmpf_start: [0, 1]
    classifier: centres
    label_smoothing: 0.1
    weight_decay: 0.05
    stages:
      shapes: {epochs: 9, lr: 1.0e-3, schedule: cosine, views: 3}
data:
  class_path: ModelNet
  init_args:
    root: data/ModelNet10
    val_fraction: 0  # The last epoch is the one to keep. To tune, hold out 0.3.
    image_size: 64
    view_size: 144
    augment: {mirror: auto}
