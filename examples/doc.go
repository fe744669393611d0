// Package examples holds programs that are built on package job, each in a folder of its own.
package examples
