package rpc

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

// Exception is an error that a server threw.
type Exception struct {
	// Class is the Java class without its package.
	Class string
	// Message is the first line of its text.
	Message string

	doNotRetry bool
	overloaded bool
	refusal    bool // of the whole connection
}

// NewException reads a class name and the stack trace that came with it.
func NewException(class, trace string) *Exception {
	message, _, _ := strings.Cut(trace, "\n")
	for strings.HasPrefix(message, class) && class != "" {
		message = strings.TrimLeft(message[len(class):], ": ")
	}
	return &Exception{Class: class[strings.LastIndexAny(class, ".$")+1:], Message: strings.TrimSpace(message)}
}

func (e *Exception) Error() string {
	const longest = 400 // some texts hold a whole request
	if e.Message == "" {
		return e.Class
	}
	if len(e.Message) > longest {
		return e.Class + ": " + strings.ToValidUTF8(e.Message[:longest], "") + "..."
	}
	return e.Class + ": " + e.Message
}

// Threw reports whether err is an [Exception] of the class.
func Threw(err error, class string) bool {
	exception, found := errors.AsType[*Exception](err)
	return found && exception.Class == class
}

// Fatal marks a failure to connect that no retry can mend, and whose text says
// what to do.
type Fatal struct{ Err error }

func (f Fatal) Error() string { return f.Err.Error() }
func (f Fatal) Unwrap() error { return f.Err }

// Remedy is what can be done about a failed call.
type Remedy int

const (
	// Relocate means asking again where the region or the master is. The call
	// may or may not have been applied.
	Relocate Remedy = iota
	// Wait means that the server is busy and the same call may succeed later.
	Wait
	// Reopen means that the scanner is gone.
	Reopen
	// Doubt means an exception that we do not know, worth a few more tries.
	Doubt
	// GiveUp means that no retry can help.
	GiveUp
)

// Classify returns the remedy for a call's error.
func Classify(err error) Remedy {
	if _, fatal := errors.AsType[Fatal](err); fatal {
		return GiveUp
	}
	exception, answered := errors.AsType[*Exception](err)
	if !answered {
		return Relocate
	}
	if exception.refusal {
		return GiveUp
	}
	if PushbackOf(err) != NoPushback {
		return Wait
	}
	// The class comes first, since several that we can recover from set do_not_retry.
	switch strings.TrimSuffix(exception.Class, "Exception") {
	case "RegionOpening", "PleaseHold", "VisibilityControllerNotReady", "MultiActionResultTooLarge", "RetryImmediately":
		return Wait
	case "NotServingRegion", "RegionMoved", "WrongRegion", "RegionServerStopped", "RegionServerAborted",
		"ServerNotRunningYet", "MasterNotRunning", "MasterStopped":
		return Relocate
	case "UnknownScanner", "ScannerReset", "OutOfOrderScannerNext", "Lease":
		return Reopen
	case "FailedSanityCheck":
		if strings.Contains(exception.Message, "Requested row out of range") {
			return Relocate
		}
		return GiveUp
	// Inside a Multi, an error comes without do_not_retry.
	case "DoNotRetryIO", "AccessDenied", "TableNotFound", "TableNotEnabled", "NoSuchColumnFamily", "RequestTooBig",
		"RowTooBig", "CorruptHFile", "QuotaExceeded", "SpaceLimiting", "WrongRowIO":
		return GiveUp
	}
	if exception.doNotRetry {
		return GiveUp
	}
	return Doubt
}

var throttleWait = regexp.MustCompile(` - wait ([0-9a-z, ]+)`)

// RequestedWait returns the delay that a throttling server asked for, or 0.
func RequestedWait(err error) time.Duration {
	exception, answered := errors.AsType[*Exception](err)
	if !answered {
		return 0
	}
	match := throttleWait.FindStringSubmatch(exception.Message)
	if match == nil {
		return 0
	}
	units := strings.NewReplacer("hrs", "h", "hr", "h", "mins", "m", "min", "m", "sec", "s", ",", "", " ", "")
	wait, _ := time.ParseDuration(units.Replace(match[1])) // 0 if the wording changes
	return wait
}
