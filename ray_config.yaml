# A small head and up to eight spot GPU workers on AWS. Run `ray up ray_config.yaml` from this
# folder; docs/cluster.md has the whole path. Training settings are not valid here.
cluster_name: pcvae
max_workers: 8
idle_timeout_minutes: 5

# `ray up` copies ~/.ray/auth_token to every node.
auth_mode: token

# With no security_group here, Ray admits SSH from outside, and all else only between the nodes.
provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false
auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    max_workers: 0
    resources: {CPU: 0}  # it runs the job's driver and no worker
    node_config:
      InstanceType: m6i.xlarge
      IamInstanceProfile: {Name: pcvae-head}
      # Ubuntu with NVIDIA's driver.
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-22.04/latest/ami-id
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 4, GPU: 1}
    node_config:
      InstanceType: g6.xlarge  # one L4, which has bf16
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: pcvae-worker}
      ImageId: *image
      BlockDeviceMappings: *disk

file_mounts:
  ~/pcvae: .
cluster_synced_files: []
rsync_exclude: ["**/.git", "**/.git/**"]
rsync_filter: [.gitignore]

setup_commands:
  - test -x ~/.local/bin/uv || python3 -m pip install --user uv
  - test -d ~/venv || ~/.local/bin/uv venv --seed --python 3.11 ~/venv
  - grep -q venv/bin/activate ~/.bashrc || echo 'source ~/venv/bin/activate' >> ~/.bashrc
  - >-
    cd ~/pcvae && ~/venv/bin/pip install --constraint constraints.txt
    --editable '.[cluster,transformers]' boto3
head_setup_commands: []
worker_setup_commands: []

# The dashboard and the jobs API listen on loopback: reach them with `ray dashboard`, over SSH.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; cd ~/pcvae &&
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; cd ~/pcvae && ray start --address=$RAY_HEAD_IP:6379
