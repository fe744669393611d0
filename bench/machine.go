package main

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// hardware describes the machine. Only Linux tells its processor and memory.
func hardware() string {
	text := fmt.Sprintf("%s/%s, %d cores shared by client and servers", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	if model := procField("cpuinfo", `model name\s*: (.+)`); model != "" {
		text += ", " + model
	}
	if kibibytes, err := strconv.Atoi(procField("meminfo", `MemTotal:\s*(\d+)`)); err == nil {
		text += fmt.Sprintf(", %.1f GiB", float64(kibibytes)/(1<<20))
	}
	return text
}

func procField(file, pattern string) string {
	content, _ := os.ReadFile("/proc/" + file) // a missing file has no match
	if match := regexp.MustCompile(pattern).FindSubmatch(content); match != nil {
		return string(match[1])
	}
	return ""
}

// busyTime is the CPU time that the machine has used so far, or 0 where it does not tell.
func busyTime() (busy time.Duration) {
	const tick, idle, waiting, stolen = 10 * time.Millisecond, 3, 4, 7
	for i, field := range strings.Fields(procField("stat", `cpu +(.+)`)) {
		if ticks, err := strconv.Atoi(field); err == nil && i != idle && i != waiting && i < stolen {
			busy += time.Duration(ticks) * tick
		}
	}
	return busy
}
