package nacos

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRecordedPushes(t *testing.T) {
	t.Parallel()
	for _, version := range []string{java2, java3} {
		f := startFake(t, version).withOrders()
		f.set(public("shield"))
		w := f.entry().pushOnly().watch(t).has(orders)
		f.pushToAll(recorded(version, "push-mixed", "NotifySubscriberRequest")[0])
		w.has("orders 127.0.1.1:8080 127.0.1.2:8080=down 127.0.1.4:8080 127.0.1.5:8080")
		weights := map[string]float32{}
		for _, instance := range w.service(ordersKey).Instances {
			weights[instance.Host] = instance.Weight
		}
		require.Equal(t, map[string]float32{"127.0.1.1": 1, "127.0.1.2": 1, "127.0.1.4": 0, "127.0.1.5": 0.25}, weights)

		f.pushToAll(recorded(version, "push-last-removed", "NotifySubscriberRequest")[0])
		f.pushToAll(recorded(version, "protect-threshold", "NotifySubscriberRequest")[0])
		w.has("shield 127.0.3.1:8080 127.0.3.2:8080").says("protect threshold", "DEFAULT_GROUP@@shield")
		f.set(public("shield"), at("127.0.3.1", 8080))
		w.says("protect threshold", "")

		f.pushToAll(recorded(java2, "idle-probe", "ClientDetectionRequest")[0])
		f.awaitRequests(t, "ClientDetectionResponse", 1)
		require.Equal(t, 6, f.count("NotifySubscriberResponse"))
	}
}

func TestServerBeforeAbilityNegotiation(t *testing.T) {
	t.Parallel()
	f := startFake(t, java2).withOrders()
	f.answer("ServerCheckRequest", success("ServerCheckResponse"))
	f.entry().watch(t).has(orders)
}

func TestStartingServerIsNotEmpty(t *testing.T) {
	t.Parallel()
	f := startFake(t, java3)
	f.answer("ServerCheckRequest", recorded(java3, "restart", "ErrorResponse")[0])
	_ = f.entry().watch(t).fails("Server is starting")
}

func TestPushThatEndsTheConnection(t *testing.T) {
	t.Parallel()
	for cause, push := range map[string]message{
		"connection lost":               {},
		"asked its client to reconnect": newMessage("ConnectResetRequest", object{"requestId": "1"}),
		"no list of hosts":              newMessage("NotifySubscriberRequest", object{"serviceInfo": object{"name": "orders", "groupName": defaultGroup}}),
		"wrong shape":                   {Type: "NotifySubscriberRequest", Body: []byte(`{"serviceInfo":{"hosts":[`)},
	} {
		f := startFake(t, java2).withOrders()
		w := f.entry().watch(t).has(orders)
		f.pushToAll(push)
		_ = w.fails(cause)
	}
}

func TestReplyOlderThanAPushIsDropped(t *testing.T) {
	t.Parallel()
	f := startFake(t, java2).withOrders()
	asked, overtaken := make(chan struct{}), make(chan struct{})
	f.setIntercept(func(kind string, _ object) *message {
		if kind != "SubscribeServiceRequest" {
			return nil
		}
		close(asked)
		<-overtaken
		return &recorded(java2, "subscribe", "SubscribeServiceResponse")[0]
	})
	w := f.entry().watch(t)
	<-asked
	f.pushToAll(recorded(java2, "push-last-removed", "NotifySubscriberRequest")[0])
	f.awaitRequests(t, "NotifySubscriberResponse", 1)
	close(overtaken)
	w.settle().has()
}

func TestOnlyAServicesOwnReplyEmptiesIt(t *testing.T) {
	t.Parallel()
	f := startFake(t, java2).withOrders()
	w := f.entry().watch(t).has(orders)
	f.answer("ServiceListRequest", recorded(java2, "list-none", "ServiceListResponse")[0])
	w.settle().has(orders)

	f.edit(func() { delete(f.services, public("orders")) }) // with no push
	w.has()
	f.awaitRequests(t, "SubscribeServiceRequest", 2) // the second unsubscribes
	f.setIntercept(nil)
	f.withOrders()
	w.has(orders)
}

func TestFuzzyWatchBringsNewServicesBeforeThePoll(t *testing.T) {
	t.Parallel()
	f := startFake(t, java3)
	w := f.entry().pushOnly().watch(t).has()
	f.awaitRequests(t, "ServiceListRequest", 2) // the watch's first sync has had its poll
	f.withOrders()
	w.has(orders)
}

func TestRefusedFuzzyWatchLeavesThePoll(t *testing.T) {
	t.Parallel()
	f := startFake(t, java3)
	f.answer("NamingFuzzyWatchRequest", refusal("NamingFuzzyWatchResponse", 50311, "over the limit"))
	w := f.entry().watch(t).has()
	f.withOrders()
	w.has(orders)
}

func TestThrottledRequestIsRetried(t *testing.T) {
	t.Parallel()
	f := startFake(t, java2).withOrders()
	var refused atomic.Bool
	f.setIntercept(func(kind string, _ object) *message {
		if kind != "SubscribeServiceRequest" || refused.Swap(true) {
			return nil
		}
		return new(refusal("SubscribeServiceResponse", 503, "Tps Flow restricted"))
	})
	f.entry().pushOnly().watch(t).has(orders)
}

func TestNameThatTheServerListsButRefuses(t *testing.T) {
	t.Parallel()
	f := startFake(t, java2)
	f.set(public("a b"), at("10.0.0.2", 80))
	w := f.entry().watch(t).has().settle()
	w.says("DEFAULT_GROUP@@a b", "illegal characters")
	require.Equal(t, 1, f.count("SubscribeServiceRequest"))
}

func TestFirstLoadFailsIfEveryServiceIsRefused(t *testing.T) {
	t.Parallel()
	f := startFake(t, java2).withOrders()
	f.answer("SubscribeServiceRequest", recorded(java2, "auth-no-token", "SubscribeServiceResponse")[0])
	_ = f.entry().watch(t).fails("user not found!")
}
