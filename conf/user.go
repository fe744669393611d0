package conf

import (
	"cmp"
	"os"
	"os/user"
	"strconv"
)

// loginName returns the operating system's name for the current user.
func loginName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return strconv.Itoa(os.Getuid()) // a container's user may have no name
}

// HadoopUser returns the name to act under on a cluster without Kerberos.
func HadoopUser() string { return cmp.Or(os.Getenv("HADOOP_USER_NAME"), loginName()) }
