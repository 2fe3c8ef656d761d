package admin

import (
	"net/http"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/schema"
)

func TestAnImportStepIsCBOR(t *testing.T) {
	f := newFake()
	step := proto.Encode(&proto.Import{Step: proto.ImportLoad, Config: proto.StreamConfig{Name: "A"}, After: 7})
	want(t, f.ask("POST /v1/import", string(step)), http.StatusOK, `{"stage":"closed","replicas":3,"messages":0,"last_seq":7}`)
	f.wantCalls(t, "Import load A")

	for _, body := range []string{"", `{"step":"load"}`, string(step[:len(step)-1]), string(proto.Encode(map[int]int{99: 1}))} {
		want(t, f.ask("POST /v1/import", body), http.StatusBadRequest, "not a step of an import")
	}
	want(t, f.ask("POST /v1/import", strings.Repeat("x", maxImportBytes+1)), http.StatusRequestEntityTooLarge, refusal(schema.CodeRequestTooLarge))
	f.wantCalls(t)
}
