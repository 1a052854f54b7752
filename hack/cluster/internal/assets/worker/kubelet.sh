# Starts kubelet as kubeadm's systemd unit does, once kubeadm has written its files.
until [ -s /var/lib/kubelet/config.yaml ] && [ -s /var/lib/kubelet/kubeadm-flags.env ]; do sleep 0.2; done
. /var/lib/kubelet/kubeadm-flags.env

# The machine is not kubelet's own: it takes swap, cgroups, limits and free space as they are.
machine="--node-ip={{.IP}} --cgroup-driver=cgroupfs --fail-swap-on=false --oom-score-adj=0 --max-open-files=4096
	--image-gc-high-threshold=100 --eviction-hard=memory.available<0%"

exec "$1" --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf \
	--config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS $machine
