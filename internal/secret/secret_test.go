package secret

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestValuesStayHidden(t *testing.T) {
	config := struct {
		Token Value
		URL   URLs
	}{"hunter2", "https://u:hunter2@a.example,u:hunter2@b.example"}
	marshalled, err := json.Marshal(config)
	require.NoError(t, err)
	require.NotContains(t, fmt.Sprintf("%v %+v %#v %q %s", config, config, config, config, marshalled), "hunter2")
}

func TestScrub(t *testing.T) {
	for text, want := range map[string]string{
		"http://u:p@ss@a.example/x":          "http://<hidden>@a.example/x",
		"http://u:p/w@a.example":             "http://<hidden>@a.example",
		"/list?accessToken=abc&pageNo=1":     "/list?accessToken=<hidden>&pageNo=1",
		`{"password": "abc", "user": "x"}`:   `{"password": "<hidden>", "user": "x"}`,
		"DEFAULT_GROUP@@orders":              "DEFAULT_GROUP@@orders",
		"g@@providers:com.example.Cart:1.0:": "g@@providers:com.example.Cart:1.0:",
		"http://a.example:80/@team":          "http://a.example:80/@team",
		"team@example.com":                   "team@example.com",
	} {
		require.Equal(t, want, Scrub(text))
	}
}
