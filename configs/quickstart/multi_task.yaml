# Classes, retrieval and voxels of the built-in shapes in one model, with no network.
method: Multi-task
model:
  class_path: MultiTask
  init_args:
    backbone: resnet10t
    pretrained: false
    feature_map: -2
    decoder_width: 16
    stages:
      both:
        epochs: 10
        lr: 3.0e-3
        schedule: cosine
        views: 2
        losses: {classification: 0.3, overlap: 1, reconstruction: 6.0e-5}
data:
  class_path: ToyShapes
  init_args:
    rig: random6
    image_size: 48
    view_size: 64
    batch_size: 8
    augment: {crop: 0.03, colour: 0.05}
