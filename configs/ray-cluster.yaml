# For `ray up`: a cluster of your own machines, reached by SSH. See docs/ray.md.
# Set the addresses and the user. Run it in a clone, after making the two files in `file_mounts`:
#   pip wheel --no-deps -w dist . && openssl rand -hex 32 > dist/token
cluster_name: mklvision

provider:
  type: local
  head_ip: 192.0.2.1
  worker_ips: [192.0.2.2, 192.0.2.3]

auth:
  ssh_user: tagger

min_workers: 2
max_workers: 2

file_mounts:
  ~/mklvision-wheel: ./dist
  ~/.ray/auth_token: ./dist/token

setup_commands:
  - python3 -m venv ~/mklvision
  - ~/mklvision/bin/pip install "$(ls ~/mklvision-wheel/*.whl)[ray]" "ray[default]"
  - ~/mklvision/bin/pip install --force-reinstall --no-deps ~/mklvision-wheel/*.whl
  - grep -q mklvision/bin ~/.bashrc || echo 'PATH=~/mklvision/bin:$PATH' >> ~/.bashrc

head_start_ray_commands:
  - ray stop
  - >-
    RAY_AUTH_MODE=token ray start --head --port=6379 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - RAY_AUTH_MODE=token ray start --address=$RAY_HEAD_IP:6379
