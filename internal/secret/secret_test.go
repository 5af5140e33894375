package secret

import (
	"encoding/json"
	"fmt"
	"strings"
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
		"http://u:p@ss@a.example/x":                     "http://<hidden>@a.example/x",
		"http://u:p/w@a.example":                        "http://<hidden>@a.example",
		"/list?accessToken=abc&pageNo=1":                "/list?accessToken=<hidden>&pageNo=1",
		`{"password": "abc", "user": "x"}`:              `{"password": "<hidden>", "user": "x"}`,
		"DEFAULT_GROUP@@orders":                         "DEFAULT_GROUP@@orders",
		"g@@providers:com.example.Cart:1.0:":            "g@@providers:com.example.Cart:1.0:",
		"http://a.example:80/@team":                     "http://a.example:80/@team",
		`{"password": "a \" b", "user": "x"}`:           `{"password": "<hidden>", "user": "x"}`,
		`login password="a b" failed`:                   `login password="<hidden>" failed`,
		"http://u:1,2@a.example":                        "http://<hidden>@a.example",
		"http://u:p@a.example,http://u:q@b.example":     "http://<hidden>@a.example,http://<hidden>@b.example",
		"http://a.example:80: no DEFAULT_GROUP@@orders": "http://a.example:80: no DEFAULT_GROUP@@orders",
		`Get "http://[::1]:80": ask me@example.com`:     `Get "http://[::1]:80": ask me@example.com`,
		"zk://a:1,b:2/x?owner=me@example.com":           "zk://a:1,b:2/x?owner=me@example.com",
		"team@example.com":                              "team@example.com",
	} {
		require.Equal(t, want, Scrub(text))
	}
}

func TestPunctuationInAPassword(t *testing.T) {
	const marks = `,@/?#: "'&=%[]\;`
	for _, first := range marks {
		for _, second := range marks {
			password := fmt.Sprintf("hun%chun%chun", first, second)
			url := "http://me:" + password + "@a.example/list"
			require.NotContains(t, Scrub("cannot read "+url+": refused"), "hun", url)
			for _, list := range []string{url, url + "," + url, "me:" + password + "@a.example", "b.example:80,me:80" + password[3:] + "@a.example"} {
				require.NotContains(t, URLs(list).String(), "hun", list)
			}
		}
	}
}

func TestURLsShowWhereTheyPoint(t *testing.T) {
	for urls, want := range map[URLs]string{
		"a.example:80,b.example":                              "a.example:80,b.example",
		"http://u:p@a.example/x, https://u:p@b.example":       "http://<hidden>@a.example/x, https://<hidden>@b.example",
		"http://a.example/?code=abc&env=a,b,http://b.example": "http://a.example/?code=<hidden>&env=<hidden>,http://b.example",
		"http://a.example/?code=a@b":                          "http://<hidden>@",
	} {
		require.Equal(t, want, urls.String())
	}
}

func FuzzScrub(f *testing.F) {
	f.Add("p@ss, /w?#")
	f.Fuzz(func(t *testing.T, middle string) {
		if strings.Contains(middle, "://") {
			t.Skip("another URL starts there")
		}
		url := "http://me:hunter" + middle + "hunter@a.example"
		require.NotContains(t, Scrub(url)+URLs(url).String(), "hunter")
	})
}
