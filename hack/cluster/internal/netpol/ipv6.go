package netpol

import (
	"log"

	"github.com/cloudnativelabs/kube-router/v2/pkg/utils"
)

// ipv6Sets makes IPv6 sets under plain names. kube-router 2.1.0 puts "inet6:" before
// the names of its own but not into the rules that use them, so no policy would apply.
type ipv6Sets struct{ utils.IPSetHandler }

func newIPv6Sets() (ipv6Sets, error) {
	const prefixNames = false
	plain, err := utils.NewIPSet(prefixNames)
	return ipv6Sets{plain}, err
}

func (s ipv6Sets) RefreshSet(name string, entries [][]string, kind string) {
	if s.Get(name) == nil {
		if _, err := s.Create(name, kind, utils.OptionTimeout, "0", utils.OptionFamilly, utils.FamillyInet6); err != nil {
			// Going on would make an IPv4 set of that name. The node starts this process again.
			log.Fatalf("create the ipset %s: %v", name, err)
		}
	}
	s.IPSetHandler.RefreshSet(name, entries, kind)
}
