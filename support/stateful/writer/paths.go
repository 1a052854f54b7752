package writer

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	writeMethods = []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
	readMethods  = []string{http.MethodGet, http.MethodHead, http.MethodOptions}

	// plainPrefix is what both kinds of route accept. Proxies disagree about escapes.
	plainPrefix = regexp.MustCompile(`^/[-A-Za-z0-9/._~!$&'()*+,;=:@]*$`)
)

const maxPrefix = 1024

func isWrite(method string) bool { return slices.Contains(writeMethods, method) }

func validatePaths(paths []Path) error {
	var errs []error
	known := slices.Concat(readMethods, writeMethods)
	for i, p := range paths {
		refuse := func(format string, args ...any) {
			errs = append(errs, fmt.Errorf("path %q: %s", p.Prefix, fmt.Sprintf(format, args...)))
		}
		switch {
		case !plainPrefix.MatchString(p.Prefix) || len(p.Prefix) > maxPrefix:
			refuse("must start with /, need no escaping and have at most %d characters", maxPrefix)
		case path.Clean(p.Prefix) != p.Prefix:
			refuse("write it as %q", path.Clean(p.Prefix))
		case slices.ContainsFunc(paths[:i], func(earlier Path) bool { return earlier.Prefix == p.Prefix }):
			refuse("is listed twice; list it once, with all its methods")
		case len(p.Methods) == 0:
			refuse("has no methods, so its writes cannot be told from its reads")
		}
		for _, method := range p.Methods {
			if !slices.Contains(known, method) {
				refuse("unknown method %q; use %s", method, strings.Join(known, ", "))
			}
		}
	}
	return errors.Join(errs...)
}

// takesWrites reports whether a write to prefix is declared, by itself or by a path above it.
func takesWrites(paths []Path, prefix string) bool {
	return slices.ContainsFunc(paths, func(p Path) bool {
		covers := p.Prefix == "/" || strings.HasPrefix(prefix+"/", p.Prefix+"/")
		return covers && slices.ContainsFunc(p.Methods, isWrite)
	})
}
