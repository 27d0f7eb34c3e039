#!/bin/bash
# Trains on one node. With the environment activated, give it any options of `lightning fit`:
#   sbatch one_node.sh --config paper/3dmgnet
#   sbatch --ntasks-per-node 2 --gpus-per-node 2 one_node.sh --config paper/3dmgnet --data.batch_size 5
#SBATCH --job-name=shapelight
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=1
#SBATCH --cpus-per-task=5
#SBATCH --mem-per-cpu=4G
#SBATCH --time=04:00:00
# Two minutes before that limit the fit requeues the job, and then goes on in its own folder.
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

# Some releases of Slurm do not hand --cpus-per-task on to srun.
export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
srun --kill-on-bad-exit lightning fit --trainer.devices "$SLURM_NTASKS_PER_NODE" "$@"
