package storage

// writeBehind gathers writes into pieces, and sends one while the next fills.
type writeBehind struct {
	// memory bounds the buffers. A piece above half of it has no next beside it.
	memory int
	// pieceSize and send take a piece's number, counted from 0.
	pieceSize func(number int) int
	send      func(number int, piece []byte) error

	sent           int
	filling, spare []byte
	sending        chan error // nil when nothing is on its way
}

func (w *writeBehind) Write(b []byte) (int, error) {
	const smallFile = 64 << 10
	for rest := b; len(rest) > 0; {
		size := w.pieceSize(w.sent)
		if len(w.filling) == size {
			if err := w.sendFilled(); err != nil {
				return len(b) - len(rest), err
			}
			continue
		}
		n := min(len(rest), size-len(w.filling))
		if needed := len(w.filling) + n; needed > cap(w.filling) {
			if w.sent == 0 && needed <= smallFile {
				size = smallFile
			}
			w.filling = append(make([]byte, 0, size), w.filling...)
		}
		w.filling, rest = append(w.filling, rest[:n]...), rest[n:]
	}
	return len(b), nil
}

func (w *writeBehind) sendFilled() error {
	if err := w.wait(); err != nil {
		return err
	}
	number, piece, done := w.sent, w.filling, make(chan error, 1)
	go func() { done <- w.send(number, piece) }()
	w.sent, w.sending = w.sent+1, done
	if 2*w.pieceSize(w.sent) > w.memory {
		w.filling, w.spare = piece[:0], nil
		return w.wait()
	}
	w.filling, w.spare = w.spare[:0], piece
	return nil
}

// wait returns once no piece is on its way.
func (w *writeBehind) wait() error {
	if w.sending == nil {
		return nil
	}
	err := <-w.sending
	w.sending = nil
	return err
}

// flush sends the last piece.
func (w *writeBehind) flush() error {
	if err := w.wait(); err != nil || len(w.filling) == 0 {
		return err
	}
	return w.send(w.sent, w.filling)
}
