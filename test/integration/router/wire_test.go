package router

import (
	"net"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
)

// wire stands between the router and a member, on loopback.
type wire struct {
	listener net.Listener

	mu     sync.Mutex
	moved  *sync.Cond
	target string
	// down refuses new connections.
	down  bool
	conns []*conn
}

// conn is one connection. What it holds back in either direction, it delivers once it is let go.
type conn struct {
	router, member              net.Conn
	holdsRequests, holdsAnswers bool
}

func newWire(t *testing.T, target string) *wire {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	w := &wire{listener: listener}
	w.moved = sync.NewCond(&w.mu)
	w.point(target)
	t.Cleanup(func() {
		_ = listener.Close()
		w.cut()
		w.each(func(c *conn) { _ = c.member.Close() })
		w.release()
	})
	go func() {
		for {
			router, err := listener.Accept()
			if err != nil {
				return
			}
			w.join(router)
		}
	}()
	return w
}

func (w *wire) url() string { return "http://" + w.listener.Addr().String() }

func (w *wire) join(router net.Conn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.down {
		_ = router.Close()
		return
	}
	member, err := net.Dial("tcp", w.target)
	if err != nil {
		_ = router.Close()
		return
	}
	c := &conn{router: router, member: member}
	w.conns = append(w.conns, c)
	go w.pump(router, member, &c.holdsRequests)
	go w.pump(member, router, &c.holdsAnswers)
}

func (w *wire) pump(from, to net.Conn, holds *bool) {
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		w.mu.Lock()
		for *holds {
			w.moved.Wait()
		}
		w.mu.Unlock()
		if err != nil {
			return
		}
		_, _ = to.Write(buffer[:n]) // a side that was cut misses it
	}
}

func (w *wire) each(change func(*conn)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.conns {
		change(c)
	}
	w.moved.Broadcast()
}

// These concern the connections that there are now.

func (w *wire) holdRequests() { w.each(func(c *conn) { c.holdsRequests = true }) }
func (w *wire) holdAnswers()  { w.each(func(c *conn) { c.holdsAnswers = true }) }
func (w *wire) release()      { w.each(func(c *conn) { c.holdsRequests, c.holdsAnswers = false, false }) }

// cut ends them on the router's side only, so the member still gets what was held back.
func (w *wire) cut() { w.each(func(c *conn) { _ = c.router.Close() }) }

func (w *wire) setDown(down bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.down = down
}

func (w *wire) point(url string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.target = strings.TrimPrefix(url, "http://")
}
