// Package api tests the CRD and the table of routable kinds against real API servers.
package api
