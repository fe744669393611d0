package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/hbmr/hbmr/mapreduce"
)

const (
	barInterval  = 200 * time.Millisecond
	lineInterval = 30 * time.Second // in a log file
	barSteps     = 1000
	// barWidth is the columns that the percentage and the bar take.
	barWidth   = 23
	usualWidth = 80
)

// showProgress samples a job on a timer, away from the work: into a bar on a
// terminal, and otherwise into an occasional line.
func (c *console) showProgress(progress interface{ Status() mapreduce.Status }) (stop func()) {
	file, isFile := c.out.(*os.File)
	onTerminal := isFile && term.IsTerminal(int(file.Fd()))
	done := make(chan struct{})
	var sampler sync.WaitGroup
	sampler.Go(func() {
		var meter meter
		ticks, lastLine := time.Tick(barInterval), time.Now()
		for {
			select {
			case <-done:
				return
			case now := <-ticks:
				status := progress.Status()
				switch text := meter.describe(status, now); {
				case status.Stage == 0:
				case onTerminal:
					width, _, _ := term.GetSize(int(file.Fd())) // 0 if it is unknown
					c.drawBar(status.Fraction, fit(text, cmp.Or(width, usualWidth)-barWidth))
				case now.Sub(lastLine) >= lineInterval:
					c.print(fmt.Sprintf("hbmr: %.0f%%, %s\n", 100*status.Fraction, text))
					lastLine = now
				}
			}
		}
	})
	return func() {
		close(done)
		sampler.Wait()
		c.print("") // clears the bar
		c.mu.Lock()
		defer c.mu.Unlock()
		c.bar = nil
	}
}

// fit leaves out the last figures of a text, since a line that wraps cannot be redrawn.
func fit(text string, width int) string {
	for len(text) > max(width, 0) {
		text = text[:max(strings.LastIndex(text, ", "), 0)]
	}
	return text
}

func (c *console) drawBar(fraction float64, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bar == nil {
		c.bar = progressbar.NewOptions(barSteps,
			progressbar.OptionSetWriter(c.out), progressbar.OptionSetWidth(12), progressbar.OptionShowDescriptionAtLineEnd(),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false), progressbar.OptionUseANSICodes(true))
	}
	c.bar.Describe(text)
	_ = c.bar.Set(min(int(fraction*barSteps), barSteps-1)) // a full bar would stop drawing
}

// meter turns samples into rates and an estimate of the time left in a stage.
type meter struct {
	stage int
	since time.Time
}

func (m *meter) describe(status mapreduce.Status, now time.Time) string {
	if status.Stage != m.stage {
		m.stage, m.since = status.Stage, now.Add(-barInterval)
	}
	elapsed := now.Sub(m.since)
	text := humanize.Comma(status.Rows) + " rows"
	if gained := status.Fraction - status.Resumed; gained > 0.001 {
		text += ", ETA " + time.Duration(float64(elapsed)*(1-status.Fraction)/gained).Round(time.Second).String()
	}
	text += fmt.Sprintf(", %s rows/s, %s/s",
		humanize.Comma(int64(float64(status.Rows)/elapsed.Seconds())), humanize.IBytes(uint64(float64(status.Bytes)/elapsed.Seconds())))
	if status.Stages > 1 {
		text = fmt.Sprintf("%d/%d: %s", status.Stage, status.Stages, text)
	}
	return text
}
