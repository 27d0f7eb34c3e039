"""The IoUs that the 3DMGNet paper prints, and the data that they were measured on."""

SOURCE = "3D-R2N2 renderings"
SPLIT = "pix2vox"
RESOLUTION = 32
# Table 1: the training and test shapes of each class.
COUNTS = {
    "plane": (2831, 810),
    "bench": (1271, 364),
    "cabinet": (1100, 315),
    "car": (5247, 1501),
    "chair": (4744, 1357),
    "monitor": (766, 220),
    "lamp": (1622, 465),
    "speaker": (1132, 325),
    "rifle": (1660, 475),
    "sofa": (2222, 635),
    "table": (5956, 1703),
    "telephone": (736, 211),
    "watercraft": (1357, 389),
}

# Each table maps a class, or one of these two means, and a method to an IoU at each threshold.
CLASS_MEAN = "mean over classes"
SHAPE_MEAN = "mean over shapes"
Quoted = dict[str, dict[str, tuple[float, ...]]]

TABLE_3_THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.9)
TABLE_3: Quoted = {
    "plane": {
        "TL-Net": (0.6565, 0.6579, 0.6545, 0.6481, 0.6315),
        "Voxel-Se-ResNet": (0.7041, 0.7062, 0.7005, 0.7022, 0.6942),
        "Voxel-ResidualNet": (0.6713, 0.6839, 0.6860, 0.6837, 0.6709),
        "3DMGNet": (0.6975, 0.7039, 0.7047, 0.7031, 0.6948),
    },
    "sofa": {
        "TL-Net": (0.6378, 0.6405, 0.6380, 0.6319, 0.6143),
        "Voxel-Se-ResNet": (0.6683, 0.6665, 0.6639, 0.6605, 0.6523),
        "Voxel-ResidualNet": (0.6800, 0.6854, 0.6830, 0.6764, 0.6560),
        "3DMGNet": (0.6939, 0.6973, 0.6941, 0.6867, 0.6659),
    },
    "bench": {
        "TL-Net": (0.4683, 0.4589, 0.4460, 0.4277, 0.3908),
        "Voxel-Se-ResNet": (0.5364, 0.5310, 0.5253, 0.5183, 0.5035),
        "Voxel-ResidualNet": (0.5503, 0.5567, 0.5492, 0.5342, 0.4937),
        "3DMGNet": (0.5761, 0.5803, 0.5778, 0.5711, 0.5524),
    },
    "monitor": {
        "TL-Net": (0.5052, 0.4996, 0.4935, 0.4836, 0.4625),
        "Voxel-Se-ResNet": (0.5223, 0.5131, 0.5004, 0.4829, 0.4462),
        "Voxel-ResidualNet": (0.5111, 0.5103, 0.5031, 0.4835, 0.4380),
        "3DMGNet": (0.5335, 0.5335, 0.5189, 0.4912, 0.4250),
    },
    "speaker": {
        "TL-Net": (0.6157, 0.6105, 0.6030, 0.5911, 0.5621),
        "Voxel-Se-ResNet": (0.6150, 0.6095, 0.6039, 0.5969, 0.5811),
        "Voxel-ResidualNet": (0.6164, 0.6111, 0.6028, 0.5896, 0.5579),
        "3DMGNet": (0.6197, 0.6175, 0.6065, 0.5861, 0.5367),
    },
    "telephone": {
        "TL-Net": (0.7649, 0.7689, 0.7697, 0.7694, 0.7654),
        "Voxel-Se-ResNet": (0.7724, 0.7748, 0.7754, 0.7754, 0.7736),
        "Voxel-ResidualNet": (0.7863, 0.7907, 0.7900, 0.7868, 0.7744),
        "3DMGNet": (0.7875, 0.7920, 0.7896, 0.7828, 0.7633),
    },
    CLASS_MEAN: {
        "TL-Net": (0.6081, 0.6061, 0.6008, 0.5920, 0.5711),
        "Voxel-Se-ResNet": (0.6364, 0.6335, 0.6282, 0.6227, 0.6085),
        "Voxel-ResidualNet": (0.6359, 0.6367, 0.6357, 0.6257, 0.5985),
        "3DMGNet": (0.6514, 0.6541, 0.6486, 0.6368, 0.6064),
    },
}

TABLE_4_THRESHOLDS = (0.3,)
TABLE_4_METHODS = ("3D-R2N2", "OGN", "DRC", "Pix2Vox-F", "Pix2Vox++/F", "3DMGNet")
TABLE_4_ROWS = {
    "plane": (0.513, 0.587, 0.571, 0.600, 0.607, 0.704),
    "bench": (0.421, 0.481, 0.453, 0.538, 0.544, 0.580),
    "cabinet": (0.716, 0.729, 0.635, 0.765, 0.782, 0.741),
    "car": (0.798, 0.828, 0.755, 0.837, 0.841, 0.806),
    "chair": (0.466, 0.483, 0.469, 0.535, 0.548, 0.566),
    "monitor": (0.468, 0.502, 0.419, 0.511, 0.529, 0.534),
    "lamp": (0.381, 0.398, 0.415, 0.435, 0.448, 0.455),
    "speaker": (0.662, 0.637, 0.609, 0.707, 0.721, 0.618),
    "rifle": (0.544, 0.593, 0.608, 0.598, 0.594, 0.628),
    "sofa": (0.628, 0.646, 0.606, 0.687, 0.696, 0.697),
    "table": (0.513, 0.536, 0.424, 0.587, 0.609, 0.586),
    "telephone": (0.661, 0.702, 0.413, 0.770, 0.782, 0.792),
    "watercraft": (0.513, 0.632, 0.556, 0.582, 0.583, 0.600),
    # The paper prints one row of averages. Its own figures show which kind of mean each one is.
    CLASS_MEAN: (0.560, 0.596, None, None, None, 0.639),
    SHAPE_MEAN: (None, None, 0.545, 0.634, 0.645, None),
}
TABLE_4: Quoted = {
    name: {method: (iou,) for method, iou in zip(TABLE_4_METHODS, row, strict=True) if iou}
    for name, row in TABLE_4_ROWS.items()
}

TABLE_5_THRESHOLDS = (0.3, 0.5, 0.7)
TABLE_5: Quoted = {
    "plane": {
        "TL-Net": (0.6579, 0.6545, 0.6481),
        "Direct-2D-3D": (0.6212, 0.5914, 0.5044),
        "Joint-3DMGNet": (0.6628, 0.6642, 0.6599),
    },
    "sofa": {
        "TL-Net": (0.6405, 0.6380, 0.6319),
        "Direct-2D-3D": (0.4228, 0.3527, 0.1699),
        "Joint-3DMGNet": (0.6576, 0.6460, 0.6306),
    },
    "bench": {
        "TL-Net": (0.4589, 0.4460, 0.4277),
        "Direct-2D-3D": (0.5429, 0.5038, 0.3559),
        "Joint-3DMGNet": (0.5452, 0.5413, 0.5281),
    },
    CLASS_MEAN: {
        "TL-Net": (0.5858, 0.5795, 0.5692),
        "Direct-2D-3D": (0.5290, 0.4826, 0.3434),
        "Joint-3DMGNet": (0.6219, 0.6172, 0.6062),
    },
}
