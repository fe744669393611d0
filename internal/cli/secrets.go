package cli

import (
	"regexp"
	"slices"
	"strings"
)

var (
	secretName = regexp.MustCompile(`(?i)secret|passw|pass$|token|credential$|\.sas\.|(access|encryption|private|api|account)[._-]?key`)
	// secretValue finds a password in a URL, or among a JVM's options.
	secretValue = regexp.MustCompile(`(?i)://[^/@\s]*:[^/@\s]*@|s3[an]?://[^/\s]*:|(secret|passw|token)[\w.-]*=`)
	// pathWithPassword allows for a slash in an S3 secret: no bucket's name has a colon.
	pathWithPassword = regexp.MustCompile(`(?i)(^|,)(s3[an]?://[^/]*:|hdfs://[^/@]*:[^/@]*@)`)
	// stagingFolder ends in 64 random digits, of which the first tell it from others.
	stagingFolder = regexp.MustCompile(`(/staging/[^/\s]*__[0-9a-v]{8})[0-9a-v]{40,}`)
)

// isSecret goes by the name, as Hadoop does when it prints a configuration, and
// for a property also by the value.
func (o option) isSecret() bool {
	return secretName.MatchString(o.name) || strings.HasPrefix(o.name, "-D") && secretValue.MatchString(o.value)
}

// checkPaths refuses a path that holds a password, before a plan or a checkpoint can store it.
func (l commandLine) checkPaths() error {
	if slices.ContainsFunc(l.positionals, pathWithPassword.MatchString) ||
		slices.ContainsFunc(l.options, func(o option) bool { return !o.isSecret() && pathWithPassword.MatchString(o.value) }) {
		return usagef("a URL has a password in it; take it out, and give S3 keys in the environment or as fs.s3a.access.key and fs.s3a.secret.key")
	}
	return nil
}

// hideStaging cuts the name of a bulk load's staging folder down to a pattern.
// Whoever knows all of it can read and replace the files there.
func hideStaging(text string) string { return stagingFolder.ReplaceAllString(text, "$1*") }
