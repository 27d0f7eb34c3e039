#!/bin/bash
# Trains on two nodes of four GPUs, which must share the data and the working folder.
# data.batch_size is for each GPU, so this keeps the config's 64 shapes a step:
#   sbatch two_nodes.sh --config best/3dmgnet_voxels_gpu --data.batch_size 8
#SBATCH --job-name=shapelight
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=5
#SBATCH --mem-per-cpu=4G
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
srun --kill-on-bad-exit lightning fit \
    --trainer.devices "$SLURM_NTASKS_PER_NODE" --trainer.num_nodes "$SLURM_JOB_NUM_NODES" "$@"
