# Classify and retrieve the built-in shapes: under a minute on two cores, with no network.
method: LMPF
model:
  class_path: MVCNN
  init_args:
    backbone: resnet10t
    pretrained: false
    label_smoothing: 0.1
    stages:
      shapes: {epochs: 6, lr: 2.0e-3, schedule: cosine}
data:
  class_path: ToyShapes
  init_args:
    rig: ring6
    image_size: 48
    view_size: 64
    batch_size: 12
