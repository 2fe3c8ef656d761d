package jetstream

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// usageTimeout keeps a stream without a leader from holding up the account's
// information, which clients also ask for just to see that JetStream is on.
const usageTimeout = time.Second

type accountResponse struct {
	envelope
	Memory          uint64        `json:"memory"`
	Storage         uint64        `json:"storage"`
	ReservedMemory  uint64        `json:"reserved_memory"`
	ReservedStorage uint64        `json:"reserved_storage"`
	Streams         int           `json:"streams"`
	Consumers       int           `json:"consumers"`
	Limits          accountLimits `json:"limits"`
	API             apiStats      `json:"api"`
}

type accountLimits struct {
	MaxMemory             int  `json:"max_memory"`
	MaxStorage            int  `json:"max_storage"`
	MaxStreams            int  `json:"max_streams"`
	MaxConsumers          int  `json:"max_consumers"`
	MaxAckPending         int  `json:"max_ack_pending"`
	MemoryMaxStreamBytes  int  `json:"memory_max_stream_bytes"`
	StorageMaxStreamBytes int  `json:"storage_max_stream_bytes"`
	MaxBytesRequired      bool `json:"max_bytes_required"`
}

// describeQuotas shows the one quota of storage for both kinds of stream, which share it.
func describeQuotas(quotas *proto.TenantLimits) accountLimits {
	const none = -1
	shown := func(quota uint64) int { return cmp.Or(int(min(quota, math.MaxInt)), none) }
	return accountLimits{
		MaxMemory: shown(quotas.StorageBytes), MaxStorage: shown(quotas.StorageBytes),
		MaxStreams: shown(quotas.Streams), MaxConsumers: shown(quotas.Consumers),
		MaxAckPending: none, MemoryMaxStreamBytes: none, StorageMaxStreamBytes: none,
	}
}

type apiStats struct {
	Level  int    `json:"level"`
	Total  uint64 `json:"total"`
	Errors uint64 `json:"errors"`
}

func (s *Session) accountInfo(ctx context.Context, req request) (response, error) {
	if err := decode(req.body, &struct{}{}); err != nil {
		return nil, err
	}
	all, err := s.tenant.Streams(ctx)
	if err != nil {
		return nil, err
	}
	quotas := s.tenant.Limits()
	account := &accountResponse{Streams: len(all), Limits: describeQuotas(&quotas), API: apiStats{Level: APILevel}}
	account.API.Total, account.API.Errors = s.account.Requests()
	ctx, cancel := context.WithTimeout(ctx, usageTimeout)
	defer cancel()
	for i, info := range s.tenant.StreamInfos(ctx, all) {
		if info == nil {
			account.Consumers += len(all[i].Consumers)
			continue
		}
		account.Consumers += info.State.Consumers
		used := info.State.Bytes
		if quotas.StorageBytes == 0 { // a quota counts one replica, and nats-server all
			used *= uint64(info.Config.Replicas)
		}
		if info.Config.Memory {
			account.Memory += used
		} else {
			account.Storage += used
		}
	}
	return account, nil
}
