<?php
// Runs the guide's plugin for one request, which standard input describes in JSON.
// What it calls of WordPress and WooCommerce is stood in for here, so this tests only the plugin's own logic.

$given = json_decode(stream_get_contents(STDIN), true);
$hooks = $shortcodes = $scheduled = [];
$_COOKIE = $given['cookies'];
set_error_handler(fn($_, $message) => throw new ErrorException($message));

function add_action($hook, $callback) { $GLOBALS['hooks'][$hook][] = $callback; }
function do_action($hook, ...$arguments) { foreach ($GLOBALS['hooks'][$hook] as $callback) $callback(...$arguments); }
function add_shortcode($name, $callback) { $GLOBALS['shortcodes'][$name] = $callback; }
function do_shortcode($text) { return $GLOBALS['shortcodes'][trim($text, '[]')](); }
function esc_attr($text) { return htmlspecialchars($text, ENT_QUOTES); }
function sanitize_key($text) { return preg_replace('/[^a-z0-9_-]/', '', strtolower($text)); }
function get_current_user_id() { return $GLOBALS['given']['user']; }
function get_queried_object_id() { return $GLOBALS['given']['product']; }
function wp_remote_retrieve_response_code($reply) { return $reply['code']; }
function wp_remote_retrieve_body($reply) { return $reply['body']; }
function wp_remote_post($url, $request) {
    $headers = "Content-Type: application/x-www-form-urlencoded\r\nX-API-Key: {$request['headers']['X-API-Key']}";
    $options = ['method' => 'POST', 'header' => $headers, 'content' => $request['body'], 'ignore_errors' => true];
    $body = file_get_contents($url, false, stream_context_create(['http' => $options]));
    return ['code' => (int) explode(' ', $http_response_header[0])[1], 'body' => $body];
}

// WooCommerce

class Record {
    function __construct(public array $fields) {}
    function __call($getter, $_) { return $this->fields[substr($getter, strlen('get_'))]; }
}
class Order extends Record {
    function update_meta_data($key, $value) { $this->fields['unsaved'][$key] = $value; }
    function save() { $this->fields['meta'] = $this->fields['unsaved']; }
    function get_meta($key) { return $this->fields['meta'][$key] ?? ''; }
}

function wc_get_product($id) { return new Record($GLOBALS['given']['products'][$id]); }
function wc_get_order($id) { return $GLOBALS['order']; }
function is_product() { return $GLOBALS['given']['page'] == 'product'; }
function is_product_category() { return $GLOBALS['given']['page'] == 'category'; }
function as_schedule_single_action($time, $hook, $arguments) { $GLOBALS['scheduled'][] = [$hook, $arguments]; }
function WC() {
    $lines = array_map(fn($id) => ['data' => wc_get_product($id)], $GLOBALS['given']['cart']);
    return (object) ['cart' => new Record(['cart' => $lines])];
}

require $given['plugin'];

if ($given['page'] == 'checkout') {
    $line = fn($id) => new Record(['product' => wc_get_product($id), 'quantity' => 1, 'total' => '10']);
    $order = new Order(['order_number' => $given['number'], 'date_created' => new DateTime('@' . $given['time']),
        'customer_id' => $given['user'], 'items' => array_map($line, $given['cart'])]);
    do_action('woocommerce_store_api_checkout_order_processed', $order);
    do_action('woocommerce_order_status_processing', 1);
    do_action('woocommerce_order_status_completed', 1);
    foreach ($scheduled as [$hook, $arguments]) do_action($hook, ...$arguments);
    exit;
}
echo '<!doctype html><meta charset="utf-8">';
do_action('wp_head');
if ($given['page'] == 'product') {
    echo '<form class="cart" method="post" action="/add"><button>Add to cart</button></form>';
    do_action('woocommerce_after_single_product');
} elseif ($given['page'] == 'category') {
    echo '<ul>';
    foreach ($given['listed'] as $place => $id) {
        $product = wc_get_product($id);
        printf('<li class="%s">', $place % 2 ? 'last' : 'first');
        do_action('woocommerce_before_shop_loop_item');
        echo "<a href='/?p=$id'>{$product->get_sku()}</a></li>";
    }
    echo '</ul>';
} else {
    echo do_shortcode("[tinyrec_{$given['page']}]");
}
