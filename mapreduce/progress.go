package mapreduce

import "sync"

// Progress is a running job's state, for another goroutine to sample. The zero
// value is ready, and a nil Progress records nothing.
type Progress struct {
	mu          sync.Mutex
	status      Status
	done, total float64
	times       Times
}

// Status is one sample of a job's progress.
type Status struct {
	// Stage counts from 1, and is 0 until the work starts. A sort makes two.
	Stage, Stages int
	// Fraction estimates how much of the stage is done.
	Fraction float64
	// Resumed is the part of that which earlier runs did.
	Resumed float64
	// Rows and Bytes have passed through the stage.
	Rows, Bytes int64
}

// Status returns the current state.
func (p *Progress) Status() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	status := p.status
	if p.total > 0 {
		status.Fraction = min(max(p.done/p.total, 0), 1)
	}
	return status
}

func (p *Progress) begin(stage, stages int, done, total float64) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status, p.done, p.total = Status{Stage: stage, Stages: stages, Resumed: done / max(total, 1)}, done, total
}

func (p *Progress) add(weight float64, rows, bytes int64) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done += weight
	p.status.Rows += rows
	p.status.Bytes += bytes
}
