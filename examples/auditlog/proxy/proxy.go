// Package proxy lets only the holders of a token reach the store.
package proxy

import (
	"crypto/subtle"
	"net/http"
	"net/http/httputil"
	"net/url"
)

// New passes requests on to store: GET with readToken, and all other methods with writeToken.
// So the apiserver that writes cannot read, and a reader cannot forge events.
func New(store *url.URL, readToken, writeToken string) http.Handler {
	forward := httputil.NewSingleHostReverseProxy(store)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := writeToken
		if r.Method == http.MethodGet {
			token = readToken
		}
		isProbe := r.Method == http.MethodGet && r.URL.Path == "/healthz"
		hasToken := token != "" && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) == 1
		if !isProbe && !hasToken {
			http.Error(w, "this method needs another bearer token", http.StatusUnauthorized)
			return
		}
		r.Header.Del("Authorization")
		forward.ServeHTTP(w, r)
	})
}
