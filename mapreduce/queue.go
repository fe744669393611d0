package mapreduce

import "sync"

// queue hands out splits so that workers spread over the servers.
type queue struct {
	mu       sync.Mutex
	servers  []*serverQueue
	serverOf []*serverQueue // by split
}

type serverQueue struct {
	waiting []int
	running int
}

func newQueue(splits []Split, inOrder bool) *queue {
	q := &queue{serverOf: make([]*serverQueue, len(splits))}
	byName := map[string]*serverQueue{}
	for index, split := range splits {
		name := split.Server
		if inOrder {
			name = ""
		}
		server := byName[name]
		if server == nil {
			server = &serverQueue{}
			byName[name] = server
			q.servers = append(q.servers, server)
		}
		server.waiting = append(server.waiting, index)
		q.serverOf[index] = server
	}
	return q
}

// take returns a split of the least busy server. Of equally busy servers it
// prefers the one with the most work left, so that they finish together.
func (q *queue) take() (index int, found bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var best *serverQueue
	for _, server := range q.servers {
		if len(server.waiting) == 0 {
			continue
		}
		if best == nil || server.running < best.running ||
			server.running == best.running && len(server.waiting) > len(best.waiting) {
			best = server
		}
	}
	if best == nil {
		return 0, false
	}
	index, best.waiting = best.waiting[0], best.waiting[1:]
	best.running++
	return index, true
}

func (q *queue) release(index int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.serverOf[index].running--
}
