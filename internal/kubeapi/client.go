// Package kubeapi is the small part of client-go that Waypost needs: finding a
// cluster, and following one kind of object in it. It avoids the clientset and
// informers, which would link every API group and cache whole objects.
package kubeapi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/connrotation"
)

const (
	dialTimeout = 5 * time.Second
	// A page of the largest EndpointSlices that the API allows is about 40 MB.
	maxReplyBytes = 256 << 20
)

// Locate finds a cluster as kubectl does, or from inside a pod. Both arguments may be empty.
func Locate(kubeconfig, contextName string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	rules.MigrationRules = nil // they write to the home folder
	overrides := &clientcmd.ConfigOverrides{CurrentContext: contextName}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster found: not in a pod, and no kubeconfig names one")
	}
	if err != nil {
		return nil, fmt.Errorf("load kubeconfig: %w", err)
	}
	return config, nil
}

// Client is one set of connections to an API server.
type Client struct {
	// Core speaks to the core API group.
	Core      rest.Interface
	discovery rest.Interface
	dynamic   dynamic.Interface
	dialer    *connrotation.Dialer
}

// Connect prepares a client; it does not use the network.
func Connect(config *rest.Config) (*Client, error) {
	c := &Client{dialer: connrotation.NewDialer((&net.Dialer{Timeout: dialTimeout}).DialContext)}
	config = rest.CopyConfig(config)
	config.Dial = c.dialer.DialContext
	config.UserAgent = "waypost"
	config.QPS = -1 // the default of 5 a second would slow a paged list; the server has its own limits
	config.WarningHandler = rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return cappedReplies{next} })
	shared, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("set up the client: %w", err)
	}
	// client-go adds the token to every request, so a redirect would hand it on.
	shared.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

	var errs [3]error
	c.Core, errs[0] = groupClient(config, shared, "/api", corev1.SchemeGroupVersion,
		&corev1.Service{}, &corev1.ServiceList{}, &corev1.Secret{}, &corev1.SecretList{}, &corev1.Event{})
	c.discovery, errs[1] = groupClient(config, shared, "/apis", discoveryv1.SchemeGroupVersion,
		&discoveryv1.EndpointSlice{}, &discoveryv1.EndpointSliceList{})
	c.dynamic, errs[2] = dynamic.NewForConfigAndClient(config, shared)
	return c, errors.Join(errs[:]...)
}

// Close closes every connection.
func (c *Client) Close() { c.dialer.CloseAll() }

func groupClient(config *rest.Config, shared *http.Client, path string, group schema.GroupVersion, types ...runtime.Object) (*rest.RESTClient, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(group, types...)
	metav1.AddToGroupVersion(scheme, group)
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = path, &group
	config.ContentType = runtime.ContentTypeProtobuf
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	return rest.RESTClientForConfigAndClient(config, shared)
}

// Collection is the objects of one resource in one namespace, or in all.
type Collection struct {
	name  string
	list  func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch func(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Services holds *corev1.Service. An empty namespace means all.
func (c *Client) Services(namespace string) Collection {
	return typed(c.Core, "services", namespace)
}

// Secrets holds *corev1.Secret.
func (c *Client) Secrets(namespace string) Collection {
	return typed(c.Core, "secrets", namespace)
}

// EndpointSlices holds *discoveryv1.EndpointSlice. An empty namespace means all.
func (c *Client) EndpointSlices(namespace string) Collection {
	return typed(c.discovery, "endpointslices", namespace)
}

// Custom holds *unstructured.Unstructured.
func (c *Client) Custom(resource schema.GroupVersionResource, namespace string) Collection {
	client := c.dynamic.Resource(resource).Namespace(namespace)
	return Collection{
		name: resource.Resource,
		list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		watch: client.Watch,
	}
}

func typed(client rest.Interface, resource, namespace string) Collection {
	request := func(options metav1.ListOptions) *rest.Request {
		return client.Get().NamespaceIfScoped(namespace, namespace != "").Resource(resource).
			SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
	}
	return Collection{
		name: resource,
		list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			// Retries are for a server that asks for a pause, not for hiding a lost one.
			return request(options).MaxRetries(2).Do(ctx).Get()
		},
		watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.Watch = true
			return request(options).MaxRetries(2).Watch(ctx)
		},
	}
}

// cappedReplies bounds each reply but a watch, whose events client-go bounds one by one.
type cappedReplies struct{ next http.RoundTripper }

func (c cappedReplies) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(request)
	if err == nil && (response.StatusCode != http.StatusOK || !request.URL.Query().Has("watch")) {
		response.Body = http.MaxBytesReader(nil, response.Body, maxReplyBytes)
	}
	return response, err
}
