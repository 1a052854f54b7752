// Package router tests the router between etcd's own client and real etcd servers.
package router
