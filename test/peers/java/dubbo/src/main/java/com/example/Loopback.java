package com.example;

import org.apache.dubbo.common.URL;
import org.apache.dubbo.rpc.cluster.Configurator;
import org.apache.dubbo.rpc.cluster.ConfiguratorFactory;

/**
 * Keeps the provider on a loopback address. Given 127.x in its own settings,
 * Dubbo listens on every interface and registers the machine's address.
 */
public class Loopback implements ConfiguratorFactory {
    @Override
    public Configurator getConfigurator(URL rule) {
        return new Configurator() {
            @Override
            public URL getUrl() {
                return rule;
            }

            @Override
            public URL configure(URL url) {
                String host = Provider.setting("host");
                return url.setHost(host).addParameter("anyhost", false).addParameter("bind.ip", "::ffff:" + host);
            }
        };
    }
}
