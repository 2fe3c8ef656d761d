package admin

import "github.com/flotillamq/flotilla/proto"

// maxImportBytes has room for the largest message with the longest id.
const maxImportBytes = 2*proto.MaxMessageBytes + 1<<20

// importStep takes CBOR, as a restore does: its messages are bytes, and its
// configurations the engine's own.
func importStep(c *call) (*proto.ImportState, error) {
	body, err := c.readBody(maxImportBytes)
	if err != nil {
		return nil, err
	}
	var step proto.Import
	if err := proto.Decode(body, &step); err != nil {
		return nil, badRequest("the body is not a step of an import: %.200s", err)
	}
	return c.tenant.Import(c.ctx(), &step)
}
