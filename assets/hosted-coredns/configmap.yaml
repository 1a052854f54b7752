apiVersion: v1
kind: ConfigMap
metadata:
  name: coredns
data:
  Corefile: |
    # Edits here are undone. Put yours in the ConfigMap coredns-custom.
    .:53 {
        kubernetes cluster.local in-addr.arpa ip6.arpa {
            pods insecure
            fallthrough in-addr.arpa ip6.arpa
            ttl 30
        }
        import /etc/coredns-custom/*.override
        forward . /etc/resolv.conf
        cache 30
        loadbalance
        loop
        reload
        errors
        ready
        health {
            lameduck 5s
        }
        prometheus :9153
    }
    import /etc/coredns-custom/*.server
