package hbase

import "net"

// WrapConnections passes every connection that c opens from now on through wrap.
func (c *Client) WrapConnections(wrap func(net.Conn) net.Conn) {
	c.pool.Close()
	c.pool.Wrap = wrap
}
