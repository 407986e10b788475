package agent

// A latest carries values to a goroutine that needs only the newest.
type latest[T any] chan T

func newLatest[T any]() latest[T] { return make(latest[T], 1) }

// put replaces the value that is waiting, if any. It never blocks, as long as only one goroutine calls it.
func (l latest[T]) put(value T) {
	select {
	case <-l:
	default:
	}
	l <- value
}
