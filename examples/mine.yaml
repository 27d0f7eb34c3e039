# lightning fit --import mine.py --config mine.yaml
method: Attention
model:
  class_path: MVCNN
  init_args:
    backbone: resnet10t
    pretrained: false
    pooling: {class_path: mine.Attention, init_args: {hidden: 32}}
    heads: {volume: mine.Volume}
    losses: {log_error: mine.LogError}
    metrics: {volume_error: mine.VolumeError}
    monitor: volume_error
    stages:
      shapes:
        epochs: 8
        lr: 2.0e-3
        schedule: cosine
        part_lr: {pooling: 5.0e-3}
        losses: {classification: 1, log_error: 1}
data:
  class_path: mine.Solids
  init_args:
    rig: ring4
    image_size: 48
    view_size: 64
    batch_size: 12
